"""Who and what is where: names for the faces in each camera, and one filter for everybody's place."""
