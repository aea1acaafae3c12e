"""Training that human attention guides: GAT, KFN and zoom, with their baselines and controls."""
