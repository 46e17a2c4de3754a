"""Read and write Fullpass's file formats. Nothing here needs the site or runs code."""
