"""What every other package stands on: errors, files, threads, caches, statistics and wording."""
