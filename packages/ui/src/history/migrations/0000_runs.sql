CREATE TABLE `applications` (
	`id` text PRIMARY KEY NOT NULL,
	`update_time` real NOT NULL,
	`end_time` real,
	`last_batch` integer NOT NULL,
	`summary` text NOT NULL
);
--> statement-breakpoint
CREATE TABLE `entries` (
	`app_id` text NOT NULL,
	`kind` text NOT NULL,
	`key` text NOT NULL,
	`value` text NOT NULL,
	PRIMARY KEY(`app_id`, `kind`, `key`),
	FOREIGN KEY (`app_id`) REFERENCES `applications`(`id`) ON UPDATE no action ON DELETE cascade
);
--> statement-breakpoint
CREATE TABLE `task_chunks` (
	`app_id` text NOT NULL,
	`stage` text NOT NULL,
	`batch` integer NOT NULL,
	`rows` blob NOT NULL,
	PRIMARY KEY(`app_id`, `stage`, `batch`),
	FOREIGN KEY (`app_id`) REFERENCES `applications`(`id`) ON UPDATE no action ON DELETE cascade
);
