import gc
import sys

# Imports make many objects and no garbage. Collecting took a sixth of the MCP server's start.
ALLOCATIONS_PER_COLLECTION = 100_000


def main() -> int:
    # A hook runs at every step of an agent, so it is spared the imports of the other commands.
    if sys.argv[1:2] == ["hook"] and {"-h", "--help"}.isdisjoint(sys.argv):
        from cairn_client import hook
        from cairn_common.places import locate

        # Without argparse, whose exit status for a usage error would block the agent.
        match [word for word in sys.argv[2:] if word != "--json"]:
            case [agent, "--home", home] | ["--home", home, agent]:
                hook.main(agent, locate(home).home_name)
            case words:
                hook.main(" ".join(words), locate().home_name)
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    from cairn_client import cli

    return cli.main()


if __name__ == "__main__":
    raise SystemExit(main())
