{#- For a user's command that needs two releases, each of which lives in an image of its own. -#}
# The newer system, with every file of the older one that it lacks.
# {{ older.id }}
FROM {{ older.reference }} AS older
# {{ newer.id }}
FROM {{ newer.reference }}
USER root
COPY --from=older / /older
RUN set -e; \
    tar --create --directory=/older --anchored --exclude=./dev --exclude=./proc --exclude=./sys \
        --exclude=./run --exclude=./tmp --exclude=./var --exclude=./etc/apt . \
        | tar --extract --directory=/ --skip-old-files --keep-directory-symlink; \
    rm -rf /older
