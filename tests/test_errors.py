import pytest
from pydantic import BaseModel, Field, ValidationError, field_validator

from greenfly.errors import validation_cause


class Inner(BaseModel, strict=True, extra="forbid"):
    size: int = Field(gt=0)
    name: str = ""

    @field_validator("name")
    @classmethod
    def _is_lower(cls, name):
        if not name.islower():
            raise ValueError("it should be in lower case")
        return name


class Outer(BaseModel):
    inner: Inner


@pytest.mark.parametrize(
    ("inner", "cause"),
    [
        ("{}", "it lacks `inner.size`"),
        ('{"sise": 1}', "`inner.sise` is not a known key"),
        ('{"size": "5"}', "`inner.size` should be a valid integer, not '5'"),
        ('{"size": 0}', "`inner.size` should be greater than 0, not 0"),
        ('{"size": 1, "name": 2}', "it needs `inner.name` in quotes"),
        ('{"size": 1, "name": "A"}', "`inner.name`: it should be in lower case"),
        ("{", "Invalid JSON: EOF while parsing an object at line 1 column 12"),
    ],
)
def test_a_validation_error_names_the_field_and_the_cause(inner, cause):
    with pytest.raises(ValidationError) as refused:
        Outer.model_validate_json(f'{{"inner": {inner}}}')
    assert validation_cause(refused.value) == cause
