import { IconButton } from './icon';

export function Stepper({
  label,
  value,
  onStep,
}: {
  label: string;
  value: number;
  onStep: (by: number) => void;
}) {
  return (
    <div className="row stepper" role="group" aria-label={label} data-repeats>
      <IconButton icon="minus" label="Subtract one" onClick={() => onStep(-1)} />
      <output>{value}</output>
      <IconButton icon="plus" label="Add one" onClick={() => onStep(1)} />
    </div>
  );
}
