# Set `bwrap` to a command with mounts like the default profile's, for the repository $small.
# shellcheck disable=SC2154 # set by the benchmark

mkdir -p peer/{cache,npm,cargo}
bwrap=(bwrap --unshare-all --die-with-parent --ro-bind /usr /usr --ro-bind /etc /etc
	--ro-bind-try /opt /opt --ro-bind-try /sys/devices/system/cpu /sys/devices/system/cpu)
for dir in /bin /sbin /lib /lib64; do
	[[ ! -L $dir ]] || bwrap+=(--symlink "$(readlink $dir)" "$dir")
done
bwrap+=(--proc /proc --dev /dev --tmpfs /tmp --tmpfs /var/tmp --tmpfs /run --tmpfs "$HOME"
	--bind "$HOME"/peer/cache "$HOME/.cache" --bind "$HOME"/peer/npm "$HOME/.npm"
	--bind "$HOME"/peer/cargo "$HOME/.cargo" --ro-bind "$HOME/.gitconfig"{,}
	--bind "$small"{,} --bind "$small/.git"{,} --ro-bind "$small/.git/config"{,}
	--ro-bind "$small/.git/hooks"{,} --ro-bind /dev/null "$small/.env")
