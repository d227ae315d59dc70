"""This package probes and cleans pictures, video and sound, and makes their renditions."""
