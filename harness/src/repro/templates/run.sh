{#- Every value that the shell sees has been through `quote` or `Places::shell_word`. -#}
#!/bin/sh
# Repeats the cell {{ id }}.
# It gave: {{ result }}.
#
# usage: run.sh{% if can_skip_build %} [--prebuilt]{% endif %}{% if is_virtual %} [--hardware]{% endif %}
set -eu

HERE=$(CDPATH='' cd "$(dirname "$0")" && pwd)
WORK=$(mktemp -d)
echo "Working in $WORK" >&2
cd "$WORK"
{%- if prefixes %}

# Set these to use releases that are somewhere else.
{%- for prefix in prefixes %}
[ -n "${{ "{" }}{{ prefix.variable }}-}" ] || {{ prefix.variable }}={{ prefix.path | quote }}
{%- endfor %}
{%- endif %}
{%- if project %}
[ -n "${PROJECT-}" ] || PROJECT={{ project | quote }}
[ -d "$PROJECT" ] || PROJECT=$HERE/source/{{ project_copy | quote }}
{%- endif %}

# The probe's requests name their files through these links.
ln -s "$HERE" here
{%- for prefix in prefixes %}
ln -s "${{ prefix.variable }}" {{ prefix.link }}
{%- endfor %}
{%- if project %}
ln -s "$PROJECT" project
{%- endif %}
{%- if has_tools %}
TOOLS=$WORK/here/tools
{%- endif %}
{%- if is_virtual %}
VGPU=$TOOLS/libvgpu.so
{%- endif %}

prebuilt=false
hardware={{ is_hardware }}
for option; do
    case $option in
{%- if can_skip_build %}
    --prebuilt) prebuilt=true ;;
{%- endif %}
{%- if is_virtual %}
    --hardware) hardware=true VGPU= ;;
{%- endif %}
    *) echo "run.sh has no option $option; see README.md" >&2; exit 2 ;;
    esac
done
{%- if has_users_commands %}

in_folder() (cd "$1" && shift && "$@")
{%- endif %}
{%- if engine %}

# ENGINE=host runs the command right here instead.
in_image() {
    image=$1
    shift
    if [ "${ENGINE:={{ engine }}}" = host ]; then "$@"; return; fi
{%- if engine == "apptainer" %}
    set -- "$image" "$@"
    if $hardware; then set -- --bind=/dev/kfd --bind=/dev/dri "$@"; fi
    [ -w /dev/fuse ] || set -- --unsquash "$@"
    "$ENGINE" --quiet exec --containall --no-privs --no-eval --no-rocm --pwd="$PWD" \
{%- for prefix in prefixes %}
        --bind="${{ prefix.variable }}:${{ prefix.variable }}:ro" \
{%- endfor %}
{%- if project %}
        --bind="$PROJECT:$PROJECT:ro" \
{%- endif %}
        --bind="$HERE:$HERE:ro" --bind="$WORK" "$@"
{%- else %}
    set -- --entrypoint= "$image" "$@"
    if $hardware; then
        set -- --device=/dev/kfd --device=/dev/dri \
            --group-add={% if is_rootless %}keep-groups{% else %}"$(stat -c %g /dev/kfd)"{% endif %} "$@"
    fi
    "$ENGINE" run --rm --security-opt=label=disable --workdir="$PWD" \
{%- if not is_rootless %}
        --user="$(id -u):$(id -g)" \
{%- endif %}
{%- for prefix in prefixes %}
        --volume="${{ prefix.variable }}:${{ prefix.variable }}:ro" \
{%- endfor %}
{%- if project %}
        --volume="$PROJECT:$PROJECT:ro" \
{%- endif %}
        --volume="$HERE:$HERE:ro" --volume="$WORK:$WORK" "$@"
{%- endif %}
}
{%- endif %}
{%- for line in setup %}

echo "== setup" >&2
{{ line.text }}
{%- endfor %}
{%- if build %}

build() {
{%- for line in build %}
    echo "== {{ line.stage }}" >&2
    {{ line.text }}
{%- endfor %}
}
{%- endif %}
{% if can_skip_build %}
if $prebuilt; then cp "$HERE/{{ object }}" .; else build; fi
{%- elif build %}
build
{%- elif has_object %}
cp "$HERE/{{ object }}" .
{%- endif %}
{%- for line in on_gpu %}
{% if line.stage == "run" %}
echo "== run" >&2
{%- endif %}
{{ line.text }}
{%- endfor %}
{%- if refusal %}

# No command failed. rocmatrix stopped here by a check of its own, which this script cannot repeat.
printf 'rocmatrix found: %s\n' {{ refusal | quote }} >&2
exit 1
{%- endif %}
