"""What several passes need to change a kernel's instructions, or to say why they do not."""
