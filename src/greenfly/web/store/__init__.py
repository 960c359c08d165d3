"""What the app stores, a module for each subject. ../migrations/ has the columns."""
