from _cellkeep import main

main()
