# shellcheck shell=bash disable=SC2154  # run.sh sources this, and shares its variables
# Stages 2 to 4, for the run's windows and for the experiments' controls. Each function takes rows of
# NAME SEED FEATURES WINDOW HOME, as lidkit/recipe/plan.py lists them.

train_ubms() {
  local row name seed features window home
  for row in "$@"; do
    read -r name seed features window home _ <<<"$row"
    start steps/train_ubm.py "${jobs[@]}" --device "$device" --sdc-config "$sdc_config" --num-gauss "$num_gauss" \
      --num-iters "$ubm_iters" --seed "$seed" "$exp/$features/train/$window" "$exp/$home/ubm/$name"
  done
}

train_extractors() {
  local row name seed features window home
  for row in "$@"; do
    read -r name seed features window home _ <<<"$row"
    if [[ -n $front_ends_from ]]; then
      start steps/import_front_end.py --sets "$data/sets" "$front_ends_from" "$name" "$exp/$home/extractor/$name"
    else
      start steps/train_extractor.py "${jobs[@]}" --device "$device" --ivector-dim "$ivector_dim" --seed "$seed" \
        --num-iters "$extractor_iters" --posterior-scale "$posterior_scale" --ridge "$ridge" \
        --max-memory "$max_memory" --targets "$data/sets/targets" \
        "$exp/$home/ubm/$name" "$exp/$features/train/$window" "$exp/$home/extractor/$name"
    fi
  done
}

extract_ivectors() {
  local row name features window home set sets
  for row in "$@"; do
    read -r name _ features window home _ <<<"$row"
    if [[ $home == . ]]; then sets="train dev test $others"; else sets="train dev test"; fi
    for set in $sets; do
      start steps/extract_vectors.py "${jobs[@]}" --device "$device" --cuts "$exp/cuts/$set" \
        "$exp/$home/extractor/$name" "$exp/$features/${set/others/train}/$window" "$exp/$home/vectors/$name/$set"
    done
  done
}
