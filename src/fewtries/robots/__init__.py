"""What is known of particular robots, whatever simulates or drives them."""
