"""Grade criteria written in prose: a judge, then a refuter, each audited in code."""
