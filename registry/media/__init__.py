"""Pictures, video and sound: probing, cleaning and renditions."""
