"""The default model, as parts that compose: an actuator, mechanics, a residual and sensors."""
