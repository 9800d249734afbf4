"""What every part needs: errors, options, progress, cores, devices and safe writing."""
