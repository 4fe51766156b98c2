from har_stream.cli import main

main()
