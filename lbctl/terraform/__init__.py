"""What a Terraform plan would do to the live pools. Pure: it knows only the core."""
