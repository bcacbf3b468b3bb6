# The server, with each session in a sibling container. It needs a file `tokens` beside this one.
services:
  cellkeep:
    image: cellkeep-server
    build:
      context: ../..
      dockerfile: images/server.Dockerfile
    command:
      - --tokens=/etc/cellkeep/tokens
      - --server-name=cellkeep
      - --state-dir=/data/sessions
      - --docker
      - --image=${CELLKEEP_IMAGE:-cellkeep-data}
      - --user=1000:1000
    environment:
      # For the key of saved sessions' images.
      XDG_STATE_HOME: /data/state
    # The engine's socket is root's, and whoever holds it is root on that machine in any case.
    user: "0"
    read_only: true
    security_opt: [no-new-privileges]
    ports: ["127.0.0.1:8765:8765"]
    volumes:
      - /var/run/docker.sock:/var/run/docker.sock
      # The whole folder: a mount of `tokens` alone would keep the old file once an editor replaces it.
      - ./:/etc/cellkeep:ro
      - data:/data
      # Uploads and downloads pass through here, so it is on disk.
      - /tmp
    # Time to drain, and then to save the sessions.
    stop_grace_period: 2m
    restart: unless-stopped

volumes:
  data:
