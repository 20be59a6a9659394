"""What speaks for each pairing of two sensors: an array of [kind, row, column].

It is in nats: positive for, negative against, and 0 where nothing was seen. Rows and columns are sources, so no change
of the wiring alters it.
"""

TURNS = 0  # by face and scene: these eyes turn against that head
SAME_EYES = 1  # by face and scene: and they do so as they are, not as in a mirror
VOICES = 2  # by face and microphone: this mouth moves when that voice speaks
SAME_SCENES = 3  # by scene and scene: this camera sees that head turn the way that its own camera says
KINDS = 4

PLAIN_NATS = 10.0  # for a pairing, or against it: odds of 20,000 to 1, and never reached in fewer than three blocks
BLOCK_NATS = 4.0  # the most that one block can say, since what misleads a sensor lasts for seconds
