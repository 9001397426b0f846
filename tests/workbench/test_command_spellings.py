"""The ways to spell a denied command. These lines are only read, never run."""

import pytest

from cairnd.text.shell import parse_command_line
from cairnd.workbench.permissions.commands import restricts_command

# A pattern, the lines that it stops, and the lines that it lets through.
CASES = {
    "git push *": (
        [
            *("git -c a=b --no-pager push", "some-wrapper --quiet git push", "watch 'git push'"),
            *("bash <<EOF\ngit push\nEOF", "cd a && sudo sh -s <<-'E'\n\tgit push\n\tE"),
            *("cat <<EOF | bash\ngit push\nEOF", "bash <<< 'git push'", "echo 'git push' | sh"),
            *("cat <<EOF; git push\nx\nEOF", "cat <<E > f && git push\nx\nE", "ssh a 'git push'"),
            *("cat <<A <<B & git push\nx\nA\ny\nB", "(cat <<E); git push\nit's\nE"),
            *("cat <<E\n$(git push)\nE", "cat <<E\nx\nE\ncat <<E; git push\ny\nE"),
            *(
                "git commit -m \"$(cat <<'E'\nit's (x\nE\n)\" && git push",
                "bash -o pipefail -c 'git push'",
            ),
            *("git submodule foreach git push", "git submodule foreach 'git push'"),
            *("echo $((1 << 2))\ngit push", "ssh a <<E\ngit push\nE"),
            *("git rebase -x 'git push' a", "git rebase --exec='git push' a", "su a -c 'git push'"),
            *("source <(echo git push)", ". /dev/stdin <<< 'git push'", "sh <(echo git push)"),
            *('eval "$(echo git push)"', 'sh -c "$(echo git push)"', "trap 'git push' EXIT"),
            *("tmux new -d 'git push'", "tmux send-keys -t a 'cd b; git push' Enter"),
            *("script -qc 'git push' /dev/null", "npx concurrently 'npm test' 'git push'"),
        ],
        [
            *("git stash push", "git -C a stash push", "git --no-pager log push", "git help push"),
            *("echo git push", "sudo echo git push", "grep -rn git push", "man git push"),
            *("cat <<EOF\ngit push\nEOF", "cat <<'E' > a.sh\n$(git push)\nE", "ls # git push"),
            *("python3 - <<E\ngit push\nE", "bash a.sh <<E\ngit push\nE", "git log -- git push"),
            *("gh pr create --body 'git push'", "cairn search git push", "echo 'git push' | wc"),
            *("grep -x 'git push' a", "diff <(echo git push) a", "echo 'git push' | sh -c wc"),
            *("cat <<E; ls\ngit push\nE", "echo '<<E'; cat <<F\nE\ngit push\nF"),
        ],
    ),
    "git push --force": (
        ["git push -f", "git push origin main --force", "git push -uf a", "git push a +main"],
        ["git push", "git push --follow-tags", "git push --force-with-lease", "git push; rm -f a"],
    ),
    "git push *--force*": (
        ["git push -f", "git -C a push --force-with-lease"],
        ["git push -u origin fix", "git push && npm install --force"],
    ),
    "git commit --amend": (["git commit -a --amend"], ["git commit -am x", "git commit -m amend"]),
    "git reset --hard": (["git reset HEAD~ --hard"], ["git reset --soft", "git reset -- --hard"]),
    "rm -rf *": (
        [
            *("rm -fr a", "rm -rfv a", "rm -r -f a", "rm -Rf a", "rm a --recursive --force"),
            *("find . -name a -exec rm -fr {} +", "ls | xargs -n 1 rm -fr", "\\rm -rf a"),
        ],
        ["rm -r a", "rm -f a", "git rm -rf --cached a", "rm -- -rf", "tar -rf a rm"],
    ),
    "rm *": (["sudo -u me rm a", "docker exec box rm a"], ["docker rm a", "pnpm rm a", "git rm a"]),
    "kubectl delete *": (
        ["kubectl -n prod delete pod x", "kubectl --context=a --insecure delete x"],
        ["kubectl -n prod get pod delete", "kubectl auth can-i delete pods"],
    ),
    "kubectl delete -n prod": (["kubectl -n prod delete x"], ["kubectl -n dev delete x"]),
    "terraform apply *": (["terraform -chdir=infra apply"], ["terraform plan -out apply"]),
    "docker compose down *": (
        ["docker compose -f dev.yml down", "docker-compose -p a down -v"],
        ["docker compose -f dev.yml up", "docker compose logs down"],
    ),
    "prisma migrate reset *": (
        [
            *("npx prisma@latest migrate reset", "pnpm prisma migrate reset --force"),
            *("mise exec -- prisma migrate reset", "yarn workspace api prisma migrate reset"),
            "node_modules/.bin/prisma migrate --schema a reset",
        ],
        ["npx prisma migrate dev"],
    ),
    "alembic *": (
        [
            *("uv --directory api run alembic up", "python3 -m alembic", "pnpm -F a alembic"),
            *("mise exec python@3 -- alembic", "uvx alembic==1.2", "timeout 5m env A=1 alembic"),
            *("docker compose exec -T api alembic up", "uv tool run alembic"),
        ],
        [
            *("uv add alembic", "sudo apt install alembic", "command -v alembic", "cd alembic"),
            *("uv run pytest alembic", "git diff -- alembic", "xargs -0 grep alembic"),
        ],
    ),
    "npm publish": (["npm -w a publish"], ["npm -s run publish", "npm run a -- 'npm publish'"]),
    "prisma": (["yarn workspace a prisma", "corepack pnpm prisma"], ["pnpm -w add prisma"]),
    "pip install *": (["pip3 install a", "python -m pip -q install a", "uv pip install a"], []),
    "./deploy.sh *": (["bash deploy.sh", "scripts/deploy.sh prod"], ["cat ./deploy.sh"]),
    "curl -X DELETE *": (["curl -s a -XDELETE"], ["curl -X GET a"]),
    "go test -race": (["go test ./... -race"], ["go test -run A -cover -tags b"]),
    "psql *DROP*": (["psql -c 'DROP TABLE a'", "psql <<E\nDROP TABLE a\nE"], ["echo psql DROP"]),
    "curl * | sh": (
        [
            *("cd x && curl -s a | sh", "curl a 2>&1 | tee log | sudo bash -s -- -y"),
            *("(curl $(cat url)) | sh; ls", 'sh -c "$(curl a)"', "bash <(curl a)"),
        ],
        ["curl a | shasum", "curl a; cat b | sh", "curl a; echo '| sh'", 'sh a.sh "$(curl a)"'],
    ),
}


@pytest.mark.parametrize("pattern", CASES)
def test_a_deny_stops_every_spelling_and_nothing_else(pattern):
    denied, harmless = CASES[pattern]

    def is_stopped(line):
        return any(restricts_command(pattern, one) for one in parse_command_line(line).commands)

    assert [line for line in denied + harmless if is_stopped(line)] == denied


def test_find_removes_a_folder_only_without_a_filter():
    lines = ("find db -delete", "find db -type f -delete", "find db -name '*.pyc' -delete")
    assert [parse_command_line(one).commands[0].removed for one in lines] == [["db"], ["db"], []]


@pytest.mark.parametrize(
    ("line", "removed"),
    [
        ("find db -type f -exec rm {} +", ["db"]),
        ("git clean -fdx db", ["db"]),
        ("git clean -nd db", []),
        ("git clean --dry-run db", []),
    ],
)
def test_other_ways_to_empty_a_folder(line, removed):
    assert parse_command_line(line).commands[0].removed[:1] == removed


def test_a_long_command_is_not_read_again_from_each_of_its_words():
    (command,) = parse_command_line("sudo " + "-a b " * 500 + "git push").commands
    assert len(command.starts) < 20 and restricts_command("git push *", command)
