#!/usr/bin/env bash
# Trains cpn-fast from nothing, on the sets under data/ that README.md lists, into ./cpn-fast.
# Run it again to go on from where it stopped. Its arguments go to each round of training.
set -euo pipefail

unless_made() {  # FOLDER COMMAND FLAG...
  [ -e "data/$1/labels.jsonl" ] || cpn-tf "${@:2}" --output_dir="data/$1"
}

render() {  # FOLDER KIND COUNT SEED
  unless_made "$1" render --kind="$2" --count="$3" --seed="$4" --background_dir=data/backgrounds
}

label_all() {  # MODEL FOLDER
  local model=$1 folder=$2 set
  label() { unless_made "$folder/$1" label_characters --model="$model" --data="data/$2" "${@:3}"; }
  for set in iiit5k svt; do label $set $set; done
  for set in msra-td500 icdar2015; do label $set $set --read; done
  for set in signs street; do label $set wild/$set/train:word --read; done
  label shop wild/shop/train --read
  label forms wild/forms/train:word  # Not --read: these have handwriting that nobody labelled.
  for set in scanned-receipts photo-receipts chinese-forms; do label $set wild/$set/train; done
  for set in chinese-streets shop-signs screenshots; do label $set wild/unlabelled/$set; done
}

render scenes scenes 32000 0
render cards cards 600 1
cpn-tf train --flagfile=configs/cpn_fast_start.cfg "$@"

label_all runs/cpn_fast_start/last chars
render cutouts cutouts 6000 2
render rarities rarities 8000 3
cpn-tf train --flagfile=configs/cpn_fast.cfg "$@"

label_all runs/cpn_fast/last chars2
render scenes2 scenes 48000 21
cpn-tf train --flagfile=configs/cpn_fast_finish.cfg "$@"

cpn-tf export --model=runs/cpn_fast_finish/last --format=float16 --export_dir=cpn-fast
