# shellcheck shell=bash
# Debian's packages of another release or architecture, fetched without touching this machine's apt or dpkg.

package_source() {
  local source
  # shellcheck disable=SC2016 # apt's own placeholder
  source=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  # Cloud images name a file that lists mirrors, which debootstrap does not read.
  if [[ $source == mirror+file:* ]]; then
    source=${source#mirror+file:}
    source=$(awk '/^[a-z]/ { print $1; exit }' "${source%/}")
  fi
  grep . <<< "$source" || {
    echo "This machine's apt knows no Debian package source. Run apt-get update." >&2
    return 1
  }
}

# download_packages FOLDER SUITE ARCHITECTURE PACKAGE...: leaves exactly these, and all that they depend on, as
# FOLDER/archives/*.deb. apt checks their signatures as usual.
download_packages() {
  local folder=$1 source apt
  source=$(package_source) || return
  mkdir -p "$folder"/{lists,archives}/partial "$folder/no-parts"
  : > "$folder/status"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $source $2 main" > "$folder/sources.list"
  apt=(apt-get -qq -o "Dir::State=$folder" -o "Dir::State::status=$folder/status" -o "Dir::Cache=$folder"
    -o "Dir::Etc::SourceList=$folder/sources.list" -o "Dir::Etc::SourceParts=$folder/no-parts"
    -o "APT::Architecture=$3" -o "APT::Architectures=$3" -o Acquire::Languages=none -o Acquire::Retries=3)
  rm -f "$folder"/archives/*.deb
  "${apt[@]}" update --error-on=any && "${apt[@]}" install --download-only --no-install-recommends --yes "${@:4}"
}

# unpack_packages ROOT DEB...: their files, with /lib in /usr/lib. None of their scripts runs.
unpack_packages() {
  local package
  mkdir -p "$1"/usr/lib{,64}
  ln -sfn usr/lib "$1/lib"
  ln -sfn usr/lib64 "$1/lib64"
  for package in "${@:2}"; do
    dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink --exclude ./usr/share/doc -C "$1" || return
  done
}
