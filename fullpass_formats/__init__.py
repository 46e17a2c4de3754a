"""Read and write the files that Fullpass deals in. Nothing here needs the site or runs code."""
