import sys


def main() -> int:
    # A hook runs at every step of an agent, so it is spared the imports of the other commands.
    if sys.argv[1:2] == ["hook"] and {"-h", "--help"}.isdisjoint(sys.argv):
        from cairn_client.agents import hook

        hook.main(sys.argv[2:])
    from cairn_client import cli

    return cli.main()


if __name__ == "__main__":
    raise SystemExit(main())
