# Sourced by the scripts that work outside the checkout: makes $scratch, with a copy of the tree in $scratch/tree.
set -euo pipefail
root="$(cd "$(dirname "$0")/.." && pwd)"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/tree"
git -C "$root" ls-files -z --cached --others --exclude-standard | tar -C "$root" --null -T - -cf - | tar -C "$scratch/tree" -xf -
cd "$scratch"
unset PYTHONPATH
"${PYTHON:-python3}" -m venv venv
PATH="$scratch/venv/bin:$PATH"
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1
