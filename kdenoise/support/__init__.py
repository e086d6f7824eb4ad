"""What any program needs: threads and tables."""
