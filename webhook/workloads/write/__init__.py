"""Write a changed manifest back, keeping its comments and layout."""
