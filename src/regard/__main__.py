from regard.cli import start

start()
