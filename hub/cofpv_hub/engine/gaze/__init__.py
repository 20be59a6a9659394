"""Where each wearer looks: their looks, the calibration that those teach, and the gazee of every frame."""
