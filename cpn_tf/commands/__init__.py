"""What the commands share: flags, inputs and output folders."""
