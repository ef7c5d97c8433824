#!/usr/bin/env bats
# Real package managers and git under their built-in profiles, with mirrors set up as a user's are.
# shellcheck disable=SC2016 # the shell inside the sandbox expands these

load hosts

TOKEN=fake-token-0123456789

setup_file() {
	python3 "$SOURCE/tests/toolchains/packages.py" "$BATS_FILE_TMPDIR/www"
	serve_as toolchains/registry.py mirror.test team.test github.com pypi.org files.pythonhosted.org
}

setup() {
	common_setup
	truncate -s 0 "$NET/registry.log"
}

# A repository on the git host, with one commit.
host_repo() {
	(cd "$OUTSIDE" && new_repo)
	git clone -q --bare "$OUTSIDE" "$NET/git/$1.git"
}

@test "node: npm installs from your registries, and cannot publish" {
	needs npm
	at_home .npmrc "registry=https://mirror.test/npm/
		@team:registry = https://team.test/npm/
		//mirror.test/npm/:_authToken=$TOKEN"
	echo '{"name": "app", "version": "1.0.0"}' >package.json
	run -0 local_sbx -p node -c 'npm install greet @team/greet && node -r greet -r @team/greet -e 0'
	says 'hello from greet'
	says 'hello from @team/greet'
	never_says refused
	never_heard registry "$TOKEN"

	local publish=(npm publish --//mirror.test/npm/:_authToken=someone-elses)
	run -1 local_sbx -p node "${publish[@]}"
	says 'refused PUT mirror.test'
	never_heard registry PUT
	run -0 local_sbx -p node --allow 'PUT https://mirror.test/npm/app' "${publish[@]}"
	heard registry 'PUT mirror.test/npm/app'
}

@test "node: a registry gets its token from a secret, and still takes no upload" {
	needs npm
	at_home .npmrc registry=https://mirror.test/npm/
	printf '%s\n' '[profile]' 'extends = node' '[secret NPM_TOKEN]' 'host = mirror.test' >"$OUTSIDE/corp.ini"
	echo '//mirror.test/npm/:_authToken=${NPM_TOKEN}' >.npmrc
	echo '{"name": "app", "version": "1.0.0"}' >package.json
	NPM_TOKEN=$TOKEN run -1 local_sbx -p "$OUTSIDE/corp.ini" -c 'npm install greet && npm publish'
	heard registry "GET mirror.test/npm/greet.tgz Bearer $TOKEN"
	says 'refused PUT mirror.test'
}

@test "node: the workspace's .npmrc opens no host" {
	needs npm
	at_home .npmrc registry=https://mirror.test/npm/
	echo registry=https://team.test/npm/ >.npmrc
	echo '{}' >package.json
	run -0 sbx why -p node --set net.private=192.0.2.1 request GET https://mirror.test/npm/greet
	run -1 sbx why -p node request GET https://team.test/npm/greet
	says 'no rule allows it'
}

@test "python: pip installs from PyPI, and nothing can be uploaded" {
	needs pip
	run -0 local_sbx -p python -c 'python3 -m pip install --target lib greet && cd lib && python3 -m greet'
	says 'hello from greet'
	never_says refused
	heard registry 'GET files.pythonhosted.org/packages/greet'
	run -22 local_sbx -p python curl -sSf -d package https://pypi.org/legacy/
	says 'refused POST pypi.org'
}

@test "python: pip follows your index, from a file or a variable, without its password" {
	needs pip
	at_home .config/pip/pip.conf "[global]
index-url = https://me:$TOKEN@mirror.test/pip
extra-index-url =
	https://pypi.org
	https://team.test"
	run -0 local_sbx -p python python3 -m pip install --target one greet
	never_says refused
	heard registry 'GET mirror.test/pip/greet/'
	heard registry 'GET team.test/greet/'
	rm -r ~/.config/pip
	PIP_INDEX_URL=https://$TOKEN@team.test/simple run -0 local_sbx -p python python3 -m pip install --target two greet
	heard registry 'GET team.test/simple/greet/'
	never_heard registry Basic
}

@test "rust: cargo is sent to your mirror, which is open for downloads alone" {
	needs cargo
	at_home .cargo/config.toml "[source]
		crates-io.replace-with = 'mirror'
		mirror = { registry = 'sparse+https://mirror.test/cargo/' } # was: registry = 'https://team.test/'
		[registry]
		token = '$TOKEN'"
	mkdir -p ~/.cargo/registry src
	touch src/lib.rs
	printf '[package]\nname = "app"\nversion = "1.0.0"\n[dependencies]\ngreet = "1"\n' >Cargo.toml
	# Before 1.68 the sparse protocol needs a flag, which this variable lets a stable cargo take.
	run -0 local_sbx -p rust --env RUSTC_BOOTSTRAP=1 cargo -Z sparse-registry fetch
	heard registry 'GET mirror.test/crates/greet/1.0.0/download'
	[[ -z $(ls -A ~/.cargo/registry) ]]
	run -1 sbx why -p rust request PUT https://mirror.test/api/v1/crates/new
	says 'limited to its URL rules'
	run -1 sbx why -p rust connect team.test:443
}

@test "go: modules come from your proxy, into a cache of the workspace's own" {
	needs go
	at_home .config/go/env $'GOPROXY=https://mirror.test/go,direct\nGONOSUMDB=example.test'
	mkdir -p ~/go/pkg/mod
	run -0 local_sbx -p go go mod download example.test/greet@v1.0.0
	heard registry 'GET mirror.test/go/example.test/greet/@v/v1.0.0.zip'
	[[ -z $(ls -A ~/go/pkg/mod) ]]
	run -0 sbx -p go ls ~/go/pkg/mod/example.test/greet@v1.0.0
	chmod -R u+w ~/.cache
}

@test "java: Maven downloads from your mirror, and builds offline from what the host has" {
	needs mvn
	at_home .m2/settings.xml "<settings>
		<servers><server><id>corp</id><username>me</username><password>$TOKEN</password></server></servers>
		<mirrors><!-- <mirror>
			<url>https://team.test/maven</url></mirror> -->
			<mirror><id>corp</id><mirrorOf>*</mirrorOf><url>https://mirror.test/maven</url></mirror>
		</mirrors></settings>"
	echo '<project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId><parent>
		<groupId>test</groupId><artifactId>greet</artifactId><version>1</version><relativePath/>
		</parent></project>' >pom.xml
	# Java takes the home from the password file, where the test's user has another.
	local maven=(--env "MAVEN_OPTS=-Duser.home=$HOME" mvn -B -q)
	run -0 local_sbx -p java "${maven[@]}" validate
	heard registry 'GET mirror.test/maven/test/greet/1/greet-1.pom'
	run -1 sbx why -p java connect team.test:443

	# Maven records which mirror a file came from, and offline takes it only from the same one.
	sbx -p java tar -c -C ~/.m2 repository | tar -x -C ~/.m2
	run -0 sbx "${maven[@]}" --offline validate
	rm ~/.m2/settings.xml
	run -1 sbx "${maven[@]}" --offline validate
}

@test "github: git clones and fetches, and cannot push" {
	host_repo team/app
	run -0 local_sbx -p github git clone -q git@github.com:team/app.git .
	[[ $(<file) == one ]]
	git -C "$OUTSIDE" push -q "$NET/git/team/app.git" main:other
	run -0 local_sbx -p github git fetch -q
	git rev-parse origin/other

	run ! local_sbx -p github git push origin main:pushed
	says 'refused POST github.com'
	run -1 git -C "$NET/git/team/app.git" rev-parse -q --verify pushed
	run -0 local_sbx -p github --allow 'POST https://github.com/team/app.git/git-receive-pack' git push origin main:pushed
	git -C "$NET/git/team/app.git" rev-parse -q --verify pushed
}

@test "github: GH_TOKEN opens a private repository, and is not seen inside" {
	host_repo private/app
	run -128 local_sbx -p github --env GIT_TERMINAL_PROMPT=0 git clone -q https://github.com/private/app.git
	says 'could not read Username'
	GH_TOKEN=$TOKEN run -0 local_sbx -p github -c 'git clone -q https://github.com/private/app.git && env'
	never_says "$TOKEN"
	heard registry "Basic $(printf %s "git:$TOKEN" | base64)"
}
