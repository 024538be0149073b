# shellcheck shell=bash disable=SC2154  # run.sh sources this, and shares its variables
# Stage 5: the front ends other than the windows' i-vectors: --pretrained, --front-ends and --vectors.

# from FOLDER COMMAND...: runs it there, where the relative paths in an scp file start.
from() {
  if [[ -d $1 ]]; then cd "$1" || exit; fi
  exec "${@:2}"
}

sample=("${jobs[@]}" --device "$device" --sample-rate "$sample_rate" --targets "$data/sets/targets" --cuts "$exp/cuts/train")
learnt=(--conditions "all 3s") # hearing audio is slow, so these hear only what the back ends gain by
kept=$exp/extractor/pretrained/.frames # and the encoder hears its sample only once
listening=()
if [[ -n $pretrained ]]; then
  start steps/train_pretrained.py "${sample[@]}" --layers "$pretrained_layers" --seed "$seed" \
    "${learnt[@]}" --kept-frames "$kept" "$pretrained" "$data/sets/train" "$exp/extractor/pretrained"
  listening+=(pretrained)
fi
for row in ${joined[@]+"${joined[@]}"}; do
  read -r name source pooling <<<"$row"
  start steps/train_front_end.py "${sample[@]}" --seed "$seed" "$source" "$pooling" "$data/sets/train" "$exp/extractor/$name"
  listening+=("$name")
done
finish

for set in train dev test; do
  case $set in
    train) needed=(--targets "$data/sets/targets" "${learnt[@]}" ${pretrained:+--kept-frames "$kept"}) ;;
    dev) needed=(--targets "$data/sets/targets") ;;
    test) needed=() ;;
  esac
  for name in ${listening[@]+"${listening[@]}"}; do
    start steps/extract_vectors.py "${jobs[@]}" --device "$device" --max-skipped "$max_skipped" --cuts "$exp/cuts/$set" \
      ${needed[@]+"${needed[@]}"} "$exp/extractor/$name" "$data/sets/$set" "$exp/vectors/{}/$set"
  done
  for n in ${supplied[@]+"${!supplied[@]}"}; do
    start from "$vectors_caller" "$root/steps/import_vectors.py" --max-skipped "$max_skipped" \
      "${supplied[n]}" "${supplied_files[n]}" "$exp/cuts/$set" "$exp/vectors/${supplied[n]}/$set"
  done
  for name in ${pretrained:+pretrained deep supervector decoder tokens}; do # an encoder's vectors are also found by set
    mkdir -p "$exp/embeddings/$set"
    link=$exp/embeddings/$set/$name
    [[ -e $link || -L $link ]] || ln -s "../../vectors/$name/$set" "$link"
  done
done
for name in ${others:+${listening[@]+"${listening[@]}"}}; do
  start steps/extract_vectors.py "${jobs[@]}" --device "$device" --max-skipped "$max_skipped" --cuts "$exp/cuts/others" \
    "$exp/extractor/$name" "$data/sets/train" "$exp/vectors/{}/others"
done
finish
rm -rf "$kept"
