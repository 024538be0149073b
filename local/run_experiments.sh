# shellcheck shell=bash disable=SC2154  # run.sh sources this, and shares its variables
# Both papers' experiments, and our controls. docs/experiments.md explains them.

if [[ -z $ivector_systems ]]; then
  echo "Both papers are about i-vectors, and this run has no --windows: the experiments are left out."
  return
fi
studies=$exp/experiments
read -ra window_names <<<"$ivector_systems"

# within FOLDER NAME...: sets `folders` to the paths of those names.
within() {
  local name
  folders=()
  for name in "${@:2}"; do folders+=("$1/$name"); done
}

# The further front ends, each as its name, its seed, and the folders that hold a set's features: FEATURES/SET/WINDOW.
extra_names=() extra_seeds=() extra_features=() extra_windows=() controls=()
add_front_end() {  # OPTION NAME SEED FEATURES WINDOW
  controls+=("$1" "$studies/vectors/$2")
  extra_names+=("$2") extra_seeds+=("$3") extra_features+=("$4") extra_windows+=("$5")
}

start local/exemplar_study.py "${jobs[@]}" --targets "$data/sets/targets" --exemplars "$exemplars" --seed "$seed" \
  "$exp/vectors/$reference" "$studies/exemplars"

if [[ -z $front_ends_from ]]; then  # the controls train extractors, and would not be a match for borrowed ones
  others=()
  for w in "${window_names[@]}"; do
    add_front_end --external-vad "${w}_vad" "$seed" "$studies/mfcc_vad" "$w"
    if [[ $w != "$reference" ]]; then others+=("$w"); fi
  done
  for set in train dev test; do
    within "$exp/mfcc/$set" "${window_names[@]}"
    start steps/apply_external_vad.py "${jobs[@]}" --vad "$external_vad" \
      "$data/sets/$set" "${folders[@]}" "$studies/mfcc_vad/$set"
  done

  if ((${#others[@]})); then
    for n in "${!others[@]}"; do  # as many seeds as windows
      add_front_end --seeds "${reference}_seed$((seed + n + 1))" "$((seed + n + 1))" "$exp/mfcc" "$reference"
    done
    add_front_end --features pasted "$seed" "$studies/mfcc_pasted" .
    transform=()
    for set in train dev test; do
      within "$exp/mfcc/$set" "$reference" "${others[@]}"
      start steps/paste_feats.py "${jobs[@]}" ${transform[@]+"${transform[@]}"} \
        "${folders[@]}" "$studies/mfcc_pasted/$set"
      finish
      transform=(--transform "$studies/mfcc_pasted/train")
    done
  fi
fi
finish

for n in "${!extra_names[@]}"; do
  start steps/train_ubm.py "${ubm_options[@]}" --seed "${extra_seeds[n]}" \
    "${extra_features[n]}/train/${extra_windows[n]}" "$studies/ubm/${extra_names[n]}"
done
finish
for n in "${!extra_names[@]}"; do
  start steps/train_extractor.py "${extractor_options[@]}" --seed "${extra_seeds[n]}" "$studies/ubm/${extra_names[n]}" \
    "${extra_features[n]}/train/${extra_windows[n]}" "$studies/extractor/${extra_names[n]}"
done
finish
for set in train dev test; do
  for n in "${!extra_names[@]}"; do
    start steps/extract_ivectors.py "${jobs[@]}" --device "$device" --cuts "$exp/cuts/$set" \
      "$studies/extractor/${extra_names[n]}" "${extra_features[n]}/$set/${extra_windows[n]}" \
      "$studies/vectors/${extra_names[n]}/$set"
  done
  finish
done

within "$exp/vectors" "${window_names[@]}"
start local/fuse_windows.py "${jobs[@]}" --targets "$data/sets/targets" --reference "$reference" \
  ${controls[@]+"${controls[@]}"} "${folders[@]}" "$studies/windows"
finish
start local/summarize_experiments.py --notes "$data/sets/notes" "$studies/exemplars" "$studies/windows" "$studies"
