"""The file format of `recommender.npz`: its schema, serialization and migration."""
