"""Network builders, one module per family. They know no loss, file or preset."""
