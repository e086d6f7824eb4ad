"""What a user asks for. Each module holds one public function or class."""
