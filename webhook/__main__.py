from webhook.cli.app import main

main()
