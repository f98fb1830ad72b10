"""The frozen results that the public functions return, and `load` reads back."""
