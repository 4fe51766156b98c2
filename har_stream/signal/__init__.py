"""Signal processing: resampling, filters, the wearer's frame and features."""
