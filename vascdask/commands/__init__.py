"""One module or folder for each public function."""
