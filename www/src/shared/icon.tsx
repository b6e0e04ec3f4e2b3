const PATHS = {
  back: 'M15 5l-7 7 7 7',
  camera: 'M3 8h4l2-3h6l2 3h4v11H3zM12 10a3 3 0 1 0 0 6 3 3 0 0 0 0-6',
  check: 'M5 13l4 4L19 7',
  close: 'M6 6l12 12M18 6L6 18',
  down: 'M6 10l6 6 6-6',
  laptop: 'M5 5h14v10H5zM2 19h20',
  minus: 'M5 12h14',
  phone: 'M7 3h10v18H7zM11 17.5h2',
  plus: 'M5 12h14M12 5v14',
  settings: 'M4 7h8M18 7h2M4 17h2M12 17h8M15 4.5v5M9 14.5v5',
  trash: 'M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13',
  up: 'M6 14l6-6 6 6',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg className="icon" viewBox="0 0 24 24" aria-hidden>
      <path d={PATHS[name]} />
    </svg>
  );
}

interface IconButtonProps {
  icon: IconName;
  label: string;
  onClick: () => void;
  /** It can still have the focus, which a disabled button would drop. */
  isIdle?: boolean;
}

export function IconButton({ icon, label, onClick, isIdle }: IconButtonProps) {
  return (
    <button
      type="button"
      className="quiet square"
      aria-label={label}
      title={label}
      aria-disabled={isIdle}
      onClick={isIdle ? undefined : onClick}
    >
      <Icon name={icon} />
    </button>
  );
}
