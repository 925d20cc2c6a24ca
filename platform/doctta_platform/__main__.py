from doctta_platform.cli.app import main

main()
