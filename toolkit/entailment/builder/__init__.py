"""A proof system that chooses leaves and steps by scoring them, and only then writes the conclusions."""
