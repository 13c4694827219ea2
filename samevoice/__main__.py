from samevoice.cli.main import run

run()
