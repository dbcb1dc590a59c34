{#- Debian packages on a base image. Every value that the shell sees goes through `quote`. -#}
{%- if never_built -%}
# This recipe follows the packager's instructions, but has never been built.
{% endif -%}
FROM {{ base }}
USER root
ARG DEBIAN_FRONTEND=noninteractive
{%- if mirror_edits %}
RUN find /etc/apt -type f \( -name '*.list' -o -name '*.sources' \) -exec sed -i
{%- for edit in mirror_edits %} -e {{ edit | quote }}{% endfor %} {} +
{%- endif %}
{%- if key_url %}
ADD {{ key_url }} /tmp/{{ key_file }}
{%- elif repository %}
COPY {{ key_file }} /tmp/{{ key_file }}
{%- endif %}
RUN set -e; \
{%- if needs_certificates %}
    apt-get update; \
    apt-get install --yes --no-install-recommends ca-certificates; \
{%- endif %}
{%- if repository %}
    key=/usr/share/keyrings/rocmatrix.gpg; \
    if grep -q 'BEGIN PGP' /tmp/{{ key_file }}; then key=/usr/share/keyrings/rocmatrix.asc; fi; \
    install -D -m 644 /tmp/{{ key_file }} "$key"; \
    echo "deb [arch=amd64 signed-by=$key]" {{ repository | quote }} {{ suite | quote }} {{ components | quote }} \
        > /etc/apt/sources.list.d/rocmatrix.list; \
    printf 'Package: *\nPin: origin "%s"\nPin-Priority: 600\n' {{ host | quote }} \
        > /etc/apt/preferences.d/rocmatrix; \
{%- elif suite %}
    archive=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -v security | head -n 1); \
    echo deb "$archive" {{ suite | quote }} {{ components | quote }} > /etc/apt/sources.list.d/rocmatrix.list; \
{%- endif %}
    apt-get update; \
    apt-get install --yes --no-install-recommends
{%- if suite and not repository %} --target-release {{ suite | quote }}{% endif %} \
       {% for package in packages %} {{ package | quote }}{% endfor %}; \
    rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
