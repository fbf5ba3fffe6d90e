# Sourced by ./run and ./check, with $root set. `ready run` or `ready check` installs what is missing.
ready() {
    stamp="$root/.venv/ready-to-$1"
    if [ -x "$root/.venv/bin/python" ] && [ -f "$stamp" ] && [ "$(cat "$stamp")" = "$root" ] &&
        [ -z "$(find "$root/pyproject.toml" "$root/constraints.txt" -newer "$stamp")" ]; then
        return
    fi
    for python in python3 python3.14 python3.13 python3.12 python3.11 python; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            "$python" "$root/scripts/install.py" "$1"
            return
        fi
    done
    echo "insightgap needs Python 3.11 or newer, and none is on PATH. Install it, then retry." >&2
    exit 1
}
