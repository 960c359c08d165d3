"""`greenfly serve` and `greenfly backup`."""

import gc
from pathlib import Path
from typing import Annotated

import typer

from greenfly.cli.console import show_note
from greenfly.cli.process import start_counting_process
from greenfly.cli.trend import Rules

Store = Annotated[Path, typer.Option(metavar="DIR", help="The folder that holds the photos, counts and corrections.")]
_DEFAULT_STORE = Path("~/greenfly-store")


def serve(
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65_535, help="0 takes any that is free.")] = 8000,
    store: Store = _DEFAULT_STORE,
    lan: Annotated[bool, typer.Option("--lan", help="Open the app to phones on this network, behind a token.")] = False,
    unpair: Annotated[
        bool, typer.Option("--unpair", help="Make a new token, so that every phone must scan again.")
    ] = False,
    rules: Rules = None,
) -> None:
    """Start the app for counting, reviewing and trends, to open in a browser."""
    start_counting_process()

    import segno

    from greenfly.web.app import LOOPBACK, create_app, lan_address, listen, run
    from greenfly.web.guard import pairing_token
    from greenfly.web.service import Service

    with listen(port, lan) as listener:
        service = Service(store.expanduser(), rules)
        if unpair:
            pairing_token(store.expanduser(), renew=True)
        token = pairing_token(store.expanduser()) if lan else None
        ending = f":{listener.getsockname()[1]}/" + (f"?token={token}" if token else "")
        show_note(f"The store is {service.database.path}. Ctrl-C stops the app.")
        print(f"Open http://{LOOPBACK}{ending}", flush=True)
        if lan:
            address = f"http://{lan_address()}{ending}"
            segno.make_qr(address).terminal(compact=True)
            print(f"On a phone on this network, scan the code or open {address}", flush=True)
        app = create_app(service, token)
        # Otherwise the collector walks all that is loaded, again and again, while many records are read.
        gc.freeze()
        gc.set_threshold(200_000)
        run(app, listener)


def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new file, which will hold everything.")],
    store: Store = _DEFAULT_STORE,
) -> None:
    """Copy the app's store to one file. The app may be running."""
    from greenfly.web.database import FILE_NAME, back_up

    back_up(store.expanduser(), file)
    show_note(f"The backup is {file}. To restore it, put it in an empty folder as {FILE_NAME}, and serve that --store.")
