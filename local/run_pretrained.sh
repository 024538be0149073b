# shellcheck shell=bash disable=SC2154  # run.sh sources this, and shares its variables
# Stage 5: vectors from a pretrained encoder.

start steps/train_pretrained.py "${jobs[@]}" --device "$device" --layers "$pretrained_layers" \
  --sample-rate "$sample_rate" --targets "$data/sets/targets" --cuts "$exp/cuts/train" \
  "$pretrained" "$data/sets/train" "$exp/extractor/pretrained"
finish

for set in train dev test; do
  case $set in # the encoder is slow, so it hears only what the back ends gain by
    train) needed=(--targets "$data/sets/targets" --conditions "all 3s") ;;
    dev) needed=(--targets "$data/sets/targets") ;;
    test) needed=() ;;
  esac
  start steps/extract_embeddings.py "${jobs[@]}" --device "$device" --max-skipped "$max_skipped" \
    --cuts "$exp/cuts/$set" ${needed[@]+"${needed[@]}"} "$exp/extractor/pretrained" "$data/sets/$set" "$exp/embeddings/$set"
done
finish

choose_systems "$(pretrained_front_ends)"
for front_end in $(pretrained_front_ends); do
  mkdir -p "$exp/vectors/$front_end"
  for set in train dev test; do ln -sfn "../../embeddings/$set/$front_end" "$exp/vectors/$front_end/$set"; done
done
