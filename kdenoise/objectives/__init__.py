"""What a denoiser can be trained to do. Each objective has its loss and its data."""
