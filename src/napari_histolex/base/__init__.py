"""What every other package stands on: errors, files, threads, statistics and wording."""
