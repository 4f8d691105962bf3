"""One file for each group of commands. `rankshard.cli.main` lists them."""
