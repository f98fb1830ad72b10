"""Text, HTML and exports, made from frozen results alone."""
