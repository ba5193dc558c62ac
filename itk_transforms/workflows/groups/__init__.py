"""The jobs of `gpwarp series`, `stack`, `template` and `label`."""
