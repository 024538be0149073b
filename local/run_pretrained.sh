# shellcheck shell=bash disable=SC2154  # run.sh sources this, and shares its variables
# Stage 5: the front ends other than the windows' i-vectors: --pretrained, --front-ends and --vectors.

# from FOLDER COMMAND...: runs it there, where the relative paths in an scp file start.
from() {
  if [[ -d $1 ]]; then cd "$1" || exit; fi
  exec "${@:2}"
}

reading=("${jobs[@]}" --device "$device" --gate "$gate")
learnt=(--targets "$data/sets/targets" --conditions "all 3s") # audio is slow, so only what the back ends gain by
sample=("${reading[@]}" "${learnt[@]}" --sample-rate "$sample_rate" --seed "$seed" --cuts "$exp/cuts/train")
trained=()
if [[ -n $pretrained ]]; then
  start steps/train_pretrained.py "${sample[@]}" --layers "$pretrained_layers" --front-ends "$front_ends" \
    "$pretrained" "$audio/train" "$exp/extractor/pretrained"
  trained+=(pretrained)
fi
for row in ${joined[@]+"${joined[@]}"}; do
  read -r name source pooling <<<"$row"
  start steps/train_front_end.py "${sample[@]}" "$source" "$pooling" "$audio/train" "$exp/extractor/$name"
  trained+=("$name")
done
finish

for set in train dev test $others; do
  if [[ $set == train ]]; then needed=("${learnt[@]}"); else needed=(); fi
  for name in ${trained[@]+"${trained[@]}"}; do
    start steps/extract_vectors.py "${reading[@]}" --max-skipped "$max_skipped" --cuts "$exp/cuts/$set" \
      ${needed[@]+"${needed[@]}"} "$exp/extractor/$name" "$audio/${set/others/train}" "$exp/vectors/{}/$set"
  done
done
for set in train dev test; do
  for n in ${supplied[@]+"${!supplied[@]}"}; do
    start from "$vectors_caller" "$root/steps/import_vectors.py" --max-skipped "$max_skipped" \
      "${supplied[n]}" "${supplied_files[n]}" "$exp/cuts/$set" "$exp/vectors/${supplied[n]}/$set"
  done
done
